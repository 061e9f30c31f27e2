<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0xffffffff,0xffffffff" complete_cpuset="0xffffffff,0xffffffff" allowed_cpuset="0xffffffff,0xffffffff" nodeset="0x00000003" complete_nodeset="0x00000003" allowed_nodeset="0x00000003" gp_index="1">
    <info name="HostName" value="demo"/>
    <object type="Package" os_index="0" cpuset="0x0000ffff,0x0000ffff" complete_cpuset="0x0000ffff,0x0000ffff" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="2">
      <object type="L3Cache" os_index="0" cpuset="0x0000ffff,0x0000ffff" complete_cpuset="0x0000ffff,0x0000ffff" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="3" cache_size="33554432" depth="3" cache_linesize="0" cache_associativity="0" cache_type="0">
        <object type="NUMANode" os_index="0" cpuset="0x0000ffff,0x0000ffff" complete_cpuset="0x0000ffff,0x0000ffff" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="4" local_memory="274877906944"/>
        <object type="Core" os_index="0" cpuset="0x00000001,0x00000001" complete_cpuset="0x00000001,0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="5">
          <object type="PU" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="6"/>
          <object type="PU" os_index="32" cpuset="0x00000001,0x0" complete_cpuset="0x00000001,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="7"/>
        </object>
        <object type="Core" os_index="1" cpuset="0x00000002,0x00000002" complete_cpuset="0x00000002,0x00000002" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="8">
          <object type="PU" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="9"/>
          <object type="PU" os_index="33" cpuset="0x00000002,0x0" complete_cpuset="0x00000002,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="10"/>
        </object>
        <object type="Core" os_index="2" cpuset="0x00000004,0x00000004" complete_cpuset="0x00000004,0x00000004" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="11">
          <object type="PU" os_index="2" cpuset="0x00000004" complete_cpuset="0x00000004" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="12"/>
          <object type="PU" os_index="34" cpuset="0x00000004,0x0" complete_cpuset="0x00000004,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="13"/>
        </object>
        <object type="Core" os_index="3" cpuset="0x00000008,0x00000008" complete_cpuset="0x00000008,0x00000008" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="14">
          <object type="PU" os_index="3" cpuset="0x00000008" complete_cpuset="0x00000008" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="15"/>
          <object type="PU" os_index="35" cpuset="0x00000008,0x0" complete_cpuset="0x00000008,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="16"/>
        </object>
        <object type="Core" os_index="4" cpuset="0x00000010,0x00000010" complete_cpuset="0x00000010,0x00000010" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="17">
          <object type="PU" os_index="4" cpuset="0x00000010" complete_cpuset="0x00000010" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="18"/>
          <object type="PU" os_index="36" cpuset="0x00000010,0x0" complete_cpuset="0x00000010,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="19"/>
        </object>
        <object type="Core" os_index="5" cpuset="0x00000020,0x00000020" complete_cpuset="0x00000020,0x00000020" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="20">
          <object type="PU" os_index="5" cpuset="0x00000020" complete_cpuset="0x00000020" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="21"/>
          <object type="PU" os_index="37" cpuset="0x00000020,0x0" complete_cpuset="0x00000020,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="22"/>
        </object>
        <object type="Core" os_index="6" cpuset="0x00000040,0x00000040" complete_cpuset="0x00000040,0x00000040" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="23">
          <object type="PU" os_index="6" cpuset="0x00000040" complete_cpuset="0x00000040" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="24"/>
          <object type="PU" os_index="38" cpuset="0x00000040,0x0" complete_cpuset="0x00000040,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="25"/>
        </object>
        <object type="Core" os_index="7" cpuset="0x00000080,0x00000080" complete_cpuset="0x00000080,0x00000080" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="26">
          <object type="PU" os_index="7" cpuset="0x00000080" complete_cpuset="0x00000080" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="27"/>
          <object type="PU" os_index="39" cpuset="0x00000080,0x0" complete_cpuset="0x00000080,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="28"/>
        </object>
        <object type="Core" os_index="8" cpuset="0x00000100,0x00000100" complete_cpuset="0x00000100,0x00000100" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="29">
          <object type="PU" os_index="8" cpuset="0x00000100" complete_cpuset="0x00000100" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="30"/>
          <object type="PU" os_index="40" cpuset="0x00000100,0x0" complete_cpuset="0x00000100,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="31"/>
        </object>
        <object type="Core" os_index="9" cpuset="0x00000200,0x00000200" complete_cpuset="0x00000200,0x00000200" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="32">
          <object type="PU" os_index="9" cpuset="0x00000200" complete_cpuset="0x00000200" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="33"/>
          <object type="PU" os_index="41" cpuset="0x00000200,0x0" complete_cpuset="0x00000200,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="34"/>
        </object>
        <object type="Core" os_index="10" cpuset="0x00000400,0x00000400" complete_cpuset="0x00000400,0x00000400" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="35">
          <object type="PU" os_index="10" cpuset="0x00000400" complete_cpuset="0x00000400" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="36"/>
          <object type="PU" os_index="42" cpuset="0x00000400,0x0" complete_cpuset="0x00000400,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="37"/>
        </object>
        <object type="Core" os_index="11" cpuset="0x00000800,0x00000800" complete_cpuset="0x00000800,0x00000800" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="38">
          <object type="PU" os_index="11" cpuset="0x00000800" complete_cpuset="0x00000800" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="39"/>
          <object type="PU" os_index="43" cpuset="0x00000800,0x0" complete_cpuset="0x00000800,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="40"/>
        </object>
        <object type="Core" os_index="12" cpuset="0x00001000,0x00001000" complete_cpuset="0x00001000,0x00001000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="41">
          <object type="PU" os_index="12" cpuset="0x00001000" complete_cpuset="0x00001000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="42"/>
          <object type="PU" os_index="44" cpuset="0x00001000,0x0" complete_cpuset="0x00001000,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="43"/>
        </object>
        <object type="Core" os_index="13" cpuset="0x00002000,0x00002000" complete_cpuset="0x00002000,0x00002000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="44">
          <object type="PU" os_index="13" cpuset="0x00002000" complete_cpuset="0x00002000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="45"/>
          <object type="PU" os_index="45" cpuset="0x00002000,0x0" complete_cpuset="0x00002000,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="46"/>
        </object>
        <object type="Core" os_index="14" cpuset="0x00004000,0x00004000" complete_cpuset="0x00004000,0x00004000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="47">
          <object type="PU" os_index="14" cpuset="0x00004000" complete_cpuset="0x00004000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="48"/>
          <object type="PU" os_index="46" cpuset="0x00004000,0x0" complete_cpuset="0x00004000,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="49"/>
        </object>
        <object type="Core" os_index="15" cpuset="0x00008000,0x00008000" complete_cpuset="0x00008000,0x00008000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="50">
          <object type="PU" os_index="15" cpuset="0x00008000" complete_cpuset="0x00008000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="51"/>
          <object type="PU" os_index="47" cpuset="0x00008000,0x0" complete_cpuset="0x00008000,0x0" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="52"/>
        </object>
        <object type="Bridge" gp_index="53" bridge_type="0-1" depth="0" bridge_pci="0000:[00-05]">
          <object type="Bridge" gp_index="54" bridge_type="1-1" depth="1" bridge_pci="0000:[01-05]" pci_busid="0000:00:01.0" pci_type="0604 [1000:c030] [0000:0000] 00" pci_link_speed="0.000000">
            <object type="Bridge" gp_index="55" bridge_type="1-1" depth="2" bridge_pci="0000:[02-05]" pci_busid="0000:01:00.0" pci_type="0604 [1000:c030] [0000:0000] 00" pci_link_speed="0.000000">
              <object type="Bridge" gp_index="56" bridge_type="1-1" depth="3" bridge_pci="0000:[03-03]" pci_busid="0000:02:00.0" pci_type="0604 [1000:c030] [0000:0000] 00" pci_link_speed="0.000000">
                <object type="PCIDev" gp_index="57" pci_busid="0000:03:00.0" pci_type="0200 [15b3:1021] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="58" name="eth0" osdev_type="2"/>
                  <object type="OSDev" gp_index="59" name="mlx5_0" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="60" pci_busid="0000:03:00.1" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="61" name="mlx5_2" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="62" pci_busid="0000:03:00.2" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="63" name="mlx5_3" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="64" pci_busid="0000:03:00.3" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="65" name="mlx5_4" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="66" pci_busid="0000:03:00.4" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="67" name="mlx5_5" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="68" pci_busid="0000:03:00.5" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="69" name="mlx5_6" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="70" pci_busid="0000:03:00.6" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="71" name="mlx5_7" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="72" pci_busid="0000:03:00.7" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="73" name="mlx5_8" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="74" pci_busid="0000:03:01.0" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="75" name="mlx5_9" osdev_type="3"/>
                </object>
              </object>
              <object type="Bridge" gp_index="76" bridge_type="1-1" depth="3" bridge_pci="0000:[04-04]" pci_busid="0000:02:01.0" pci_type="0604 [1000:c030] [0000:0000] 00" pci_link_speed="0.000000">
                <object type="PCIDev" gp_index="77" pci_busid="0000:04:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" pci_link_speed="0.000000"/>
              </object>
              <object type="Bridge" gp_index="78" bridge_type="1-1" depth="3" bridge_pci="0000:[05-05]" pci_busid="0000:02:02.0" pci_type="0604 [1000:c030] [0000:0000] 00" pci_link_speed="0.000000">
                <object type="PCIDev" gp_index="79" pci_busid="0000:05:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" pci_link_speed="0.000000"/>
              </object>
            </object>
          </object>
        </object>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0xffff0000,0xffff0000" complete_cpuset="0xffff0000,0xffff0000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="80">
      <object type="L3Cache" os_index="1" cpuset="0xffff0000,0xffff0000" complete_cpuset="0xffff0000,0xffff0000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="81" cache_size="33554432" depth="3" cache_linesize="0" cache_associativity="0" cache_type="0">
        <object type="NUMANode" os_index="1" cpuset="0xffff0000,0xffff0000" complete_cpuset="0xffff0000,0xffff0000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="82" local_memory="274877906944"/>
        <object type="Core" os_index="16" cpuset="0x00010000,0x00010000" complete_cpuset="0x00010000,0x00010000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="83">
          <object type="PU" os_index="16" cpuset="0x00010000" complete_cpuset="0x00010000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="84"/>
          <object type="PU" os_index="48" cpuset="0x00010000,0x0" complete_cpuset="0x00010000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="85"/>
        </object>
        <object type="Core" os_index="17" cpuset="0x00020000,0x00020000" complete_cpuset="0x00020000,0x00020000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="86">
          <object type="PU" os_index="17" cpuset="0x00020000" complete_cpuset="0x00020000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="87"/>
          <object type="PU" os_index="49" cpuset="0x00020000,0x0" complete_cpuset="0x00020000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="88"/>
        </object>
        <object type="Core" os_index="18" cpuset="0x00040000,0x00040000" complete_cpuset="0x00040000,0x00040000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="89">
          <object type="PU" os_index="18" cpuset="0x00040000" complete_cpuset="0x00040000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="90"/>
          <object type="PU" os_index="50" cpuset="0x00040000,0x0" complete_cpuset="0x00040000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="91"/>
        </object>
        <object type="Core" os_index="19" cpuset="0x00080000,0x00080000" complete_cpuset="0x00080000,0x00080000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="92">
          <object type="PU" os_index="19" cpuset="0x00080000" complete_cpuset="0x00080000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="93"/>
          <object type="PU" os_index="51" cpuset="0x00080000,0x0" complete_cpuset="0x00080000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="94"/>
        </object>
        <object type="Core" os_index="20" cpuset="0x00100000,0x00100000" complete_cpuset="0x00100000,0x00100000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="95">
          <object type="PU" os_index="20" cpuset="0x00100000" complete_cpuset="0x00100000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="96"/>
          <object type="PU" os_index="52" cpuset="0x00100000,0x0" complete_cpuset="0x00100000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="97"/>
        </object>
        <object type="Core" os_index="21" cpuset="0x00200000,0x00200000" complete_cpuset="0x00200000,0x00200000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="98">
          <object type="PU" os_index="21" cpuset="0x00200000" complete_cpuset="0x00200000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="99"/>
          <object type="PU" os_index="53" cpuset="0x00200000,0x0" complete_cpuset="0x00200000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="100"/>
        </object>
        <object type="Core" os_index="22" cpuset="0x00400000,0x00400000" complete_cpuset="0x00400000,0x00400000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="101">
          <object type="PU" os_index="22" cpuset="0x00400000" complete_cpuset="0x00400000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="102"/>
          <object type="PU" os_index="54" cpuset="0x00400000,0x0" complete_cpuset="0x00400000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="103"/>
        </object>
        <object type="Core" os_index="23" cpuset="0x00800000,0x00800000" complete_cpuset="0x00800000,0x00800000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="104">
          <object type="PU" os_index="23" cpuset="0x00800000" complete_cpuset="0x00800000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="105"/>
          <object type="PU" os_index="55" cpuset="0x00800000,0x0" complete_cpuset="0x00800000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="106"/>
        </object>
        <object type="Core" os_index="24" cpuset="0x01000000,0x01000000" complete_cpuset="0x01000000,0x01000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="107">
          <object type="PU" os_index="24" cpuset="0x01000000" complete_cpuset="0x01000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="108"/>
          <object type="PU" os_index="56" cpuset="0x01000000,0x0" complete_cpuset="0x01000000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="109"/>
        </object>
        <object type="Core" os_index="25" cpuset="0x02000000,0x02000000" complete_cpuset="0x02000000,0x02000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="110">
          <object type="PU" os_index="25" cpuset="0x02000000" complete_cpuset="0x02000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="111"/>
          <object type="PU" os_index="57" cpuset="0x02000000,0x0" complete_cpuset="0x02000000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="112"/>
        </object>
        <object type="Core" os_index="26" cpuset="0x04000000,0x04000000" complete_cpuset="0x04000000,0x04000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="113">
          <object type="PU" os_index="26" cpuset="0x04000000" complete_cpuset="0x04000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="114"/>
          <object type="PU" os_index="58" cpuset="0x04000000,0x0" complete_cpuset="0x04000000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="115"/>
        </object>
        <object type="Core" os_index="27" cpuset="0x08000000,0x08000000" complete_cpuset="0x08000000,0x08000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="116">
          <object type="PU" os_index="27" cpuset="0x08000000" complete_cpuset="0x08000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="117"/>
          <object type="PU" os_index="59" cpuset="0x08000000,0x0" complete_cpuset="0x08000000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="118"/>
        </object>
        <object type="Core" os_index="28" cpuset="0x10000000,0x10000000" complete_cpuset="0x10000000,0x10000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="119">
          <object type="PU" os_index="28" cpuset="0x10000000" complete_cpuset="0x10000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="120"/>
          <object type="PU" os_index="60" cpuset="0x10000000,0x0" complete_cpuset="0x10000000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="121"/>
        </object>
        <object type="Core" os_index="29" cpuset="0x20000000,0x20000000" complete_cpuset="0x20000000,0x20000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="122">
          <object type="PU" os_index="29" cpuset="0x20000000" complete_cpuset="0x20000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="123"/>
          <object type="PU" os_index="61" cpuset="0x20000000,0x0" complete_cpuset="0x20000000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="124"/>
        </object>
        <object type="Core" os_index="30" cpuset="0x40000000,0x40000000" complete_cpuset="0x40000000,0x40000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="125">
          <object type="PU" os_index="30" cpuset="0x40000000" complete_cpuset="0x40000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="126"/>
          <object type="PU" os_index="62" cpuset="0x40000000,0x0" complete_cpuset="0x40000000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="127"/>
        </object>
        <object type="Core" os_index="31" cpuset="0x80000000,0x80000000" complete_cpuset="0x80000000,0x80000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="128">
          <object type="PU" os_index="31" cpuset="0x80000000" complete_cpuset="0x80000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="129"/>
          <object type="PU" os_index="63" cpuset="0x80000000,0x0" complete_cpuset="0x80000000,0x0" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="130"/>
        </object>
        <object type="Bridge" gp_index="131" bridge_type="0-1" depth="0" bridge_pci="0001:[00-05]">
          <object type="Bridge" gp_index="132" bridge_type="1-1" depth="1" bridge_pci="0001:[01-05]" pci_busid="0001:00:01.0" pci_type="0604 [1000:c030] [0000:0000] 00" pci_link_speed="0.000000">
            <object type="Bridge" gp_index="133" bridge_type="1-1" depth="2" bridge_pci="0001:[02-05]" pci_busid="0001:01:00.0" pci_type="0604 [1000:c030] [0000:0000] 00" pci_link_speed="0.000000">
              <object type="Bridge" gp_index="134" bridge_type="1-1" depth="3" bridge_pci="0001:[03-03]" pci_busid="0001:02:00.0" pci_type="0604 [1000:c030] [0000:0000] 00" pci_link_speed="0.000000">
                <object type="PCIDev" gp_index="135" pci_busid="0001:03:00.0" pci_type="0200 [15b3:1021] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="136" name="eth1" osdev_type="2"/>
                  <object type="OSDev" gp_index="137" name="mlx5_1" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="138" pci_busid="0001:03:00.1" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="139" name="mlx5_10" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="140" pci_busid="0001:03:00.2" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="141" name="mlx5_11" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="142" pci_busid="0001:03:00.3" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="143" name="mlx5_12" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="144" pci_busid="0001:03:00.4" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="145" name="mlx5_13" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="146" pci_busid="0001:03:00.5" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="147" name="mlx5_14" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="148" pci_busid="0001:03:00.6" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="149" name="mlx5_15" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="150" pci_busid="0001:03:00.7" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="151" name="mlx5_16" osdev_type="3"/>
                </object>
                <object type="PCIDev" gp_index="152" pci_busid="0001:03:01.0" pci_type="0200 [15b3:101e] [0000:0000] 00" pci_link_speed="0.000000">
                  <object type="OSDev" gp_index="153" name="mlx5_17" osdev_type="3"/>
                </object>
              </object>
              <object type="Bridge" gp_index="154" bridge_type="1-1" depth="3" bridge_pci="0001:[04-04]" pci_busid="0001:02:01.0" pci_type="0604 [1000:c030] [0000:0000] 00" pci_link_speed="0.000000">
                <object type="PCIDev" gp_index="155" pci_busid="0001:04:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" pci_link_speed="0.000000"/>
              </object>
              <object type="Bridge" gp_index="156" bridge_type="1-1" depth="3" bridge_pci="0001:[05-05]" pci_busid="0001:02:02.0" pci_type="0604 [1000:c030] [0000:0000] 00" pci_link_speed="0.000000">
                <object type="PCIDev" gp_index="157" pci_busid="0001:05:00.0" pci_type="0302 [10de:2330] [0000:0000] 00" pci_link_speed="0.000000"/>
              </object>
            </object>
          </object>
        </object>
      </object>
    </object>
  </object>
  <support name="discovery.pu"/>
  <support name="discovery.numa"/>
  <support name="discovery.numa_memory"/>
  <support name="discovery.disallowed_pu"/>
  <support name="discovery.disallowed_numa"/>
  <support name="custom.exported_support"/>
</topology>
